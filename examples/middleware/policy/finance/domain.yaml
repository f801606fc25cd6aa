domain: finance
kind: professional
dataDomains: [finance]

operations:
  query: READ
  approve: WRITE

baseline:
  "rt:assistant": { dataDomains: [finance], operations: [query], scope: SELF }
  "rt:decision":  { dataDomains: [finance], operations: [query], scope: ALL }
  "pd:finance":   { dataDomains: [finance], operations: [query, approve], scope: ALL }

fieldPolicies:
  - field: finance.claims.account
    allow: ["rt:assistant", "pd:finance"]
    maskKeep: 4

rowPolicies:
  - rows: finance.claims
    owner: applicant
