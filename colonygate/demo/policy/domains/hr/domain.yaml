domain: hr
kind: professional
namespace: people
dataDomains: [hr]

operations:
  query: READ
  write: WRITE

baseline:
  "rt:assistant": { dataDomains: [hr], operations: [query], scope: PARTICIPATION }
  "rt:decision":  { dataDomains: [hr], operations: [query], scope: AGGREGATE_ONLY }
  "pd:hr":        { dataDomains: [hr], operations: [query, write], scope: DEPT_AND_SUB }

# With grants, a subject needs one as well as its dimension's baseline.
grants:
  - { to: "role:hr-partner", operations: [query, write] }
  - { to: "role:staff", operations: [query] }

fieldPolicies:
  - field: hr.health.*
    allow: ["pd:hr"]
  - field: hr.phone
    allow: ["pd:hr", "rt:assistant"]
    maskKeep: 4

rowPolicies:
  - rows: hr.reviews
    owner: employee_id
    dept: dept
    participants: reviewers

# Prose is searched for hidden values. The default, `withhold`, is the only guarantee.
text: scrub
textPatterns:
  - { pattern: '\d{10,19}', maskKeep: 4 }
