domain: hr
kind: professional
dataDomains: [hr]

operations:
  query: READ

# The assistant has no baseline here: it reaches HR through finance or not at all.
baseline:
  "pd:finance": { dataDomains: [hr], operations: [query], scope: SELF }

fieldPolicies:
  - field: hr.employee.salary
    allow: []
  - field: hr.employee.account
    allow: ["pd:finance"]
    maskKeep: 4

rowPolicies:
  - rows: hr.employee
    owner: id
