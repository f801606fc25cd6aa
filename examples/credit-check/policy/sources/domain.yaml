domain: sources
kind: professional
dataDomains: [sources]

operations:
  check: READ

# The desk has no baseline here: only the orchestrator reaches a source.
baseline:
  "pd:lending": { dataDomains: [sources], operations: [check], scope: ALL }

fieldPolicies:
  - field: sources.account
    allow: ["pd:lending"]
    maskKeep: 4
  - field: sources.salary
    allow: []
