agents:
  - id: finance.reimburse
    url: http://127.0.0.1:${REIMBURSE_PORT}/
    auth: { signature: true }
  - id: hr.records
    url: http://127.0.0.1:${RECORDS_PORT}/
    auth: { signature: true }
