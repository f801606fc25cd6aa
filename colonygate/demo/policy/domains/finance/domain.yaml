domain: finance
kind: professional
dataDomains: [finance, hr]

operations:
  query: READ
  export: READ
  write: WRITE
  approve: WRITE
  restart: CONTROL

# What each dimension may do here, and whose rows it sees.
baseline:
  "rt:assistant": { dataDomains: [finance], operations: [query, write], scope: SELF }
  "rt:decision":  { dataDomains: [finance], operations: [query, export], scope: ALL }
  "rt:maintain":  { dataDomains: [], operations: [restart], scope: SELF }
  "pd:finance":   { dataDomains: [finance], operations: [query, write, approve], scope: DEPT }

agents:
  reimburse:
    callableBy: ["rt:assistant", "pd:finance"]
    operations: [query, write]

fieldPolicies:
  - field: finance.bank.account_no
    allow: ["rt:decision", "pd:finance"]
    maskKeep: 4
  - field: finance.employee.salary
    allow: ["pd:finance"]

rowPolicies:
  - rows: finance.claims
    owner: applicant
    dept: dept
