# The sources are not listed: they register themselves.
agents:
  - id: lending.orchestrator
    url: http://127.0.0.1:${ORCHESTRATOR_PORT}/
    auth: { signature: true }
  - id: lending.synthesis
    url: http://127.0.0.1:${SYNTHESIS_PORT}/
    auth: { signature: true }
