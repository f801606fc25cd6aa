domain: lending
kind: professional
dataDomains: [lending]

operations:
  check: READ

baseline:
  "rt:assistant": { dataDomains: [lending], operations: [check], scope: ALL }
  "pd:lending":   { dataDomains: [lending], operations: [check], scope: ALL }

agents:
  synthesis:
    callableBy: ["pd:lending"]
