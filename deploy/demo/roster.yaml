agents:
  - id: finance.ledger
    url: http://agents:9101/finance.ledger/
    restUrl: http://agents:9101/finance.ledger/rest
    geography: {jurisdiction: DE}
  - id: finance.reimburse
    url: http://agents:9101/finance.reimburse/
    restUrl: http://agents:9101/finance.reimburse/rest
    geography: {jurisdiction: DE}
  - id: people.records
    url: http://agents:9101/people.records/
    restUrl: http://agents:9101/people.records/rest
    geography: {jurisdiction: FR}
