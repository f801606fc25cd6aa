# Where each agent is. An id is <namespace>.<name>, and the namespace picks the domain
# whose rules apply. Repeat an id to add a replica.

agents:
  - id: finance.ledger
    url: http://127.0.0.1:9101/     # its JSON-RPC endpoint
    # restUrl: http://127.0.0.1:9101/rest
    auth:
      signature: true               # it can check keys/gateway.pub, and refuse all others
