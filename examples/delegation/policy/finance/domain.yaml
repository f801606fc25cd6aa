domain: finance
kind: professional
dataDomains: [finance]

operations:
  claim: WRITE

baseline:
  "rt:assistant": { dataDomains: [finance], operations: [claim], scope: ALL }
