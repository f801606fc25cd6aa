domain: privacy
kind: professional
dataDomains: [privacy]

operations:
  process: WRITE

baseline:
  "rt:decision": { dataDomains: [privacy], operations: [process], scope: ALL }
