# Each processor's place comes from its card. A `geography` here would override it.
agents:
  - id: privacy.eu
    url: http://127.0.0.1:${EU_PORT}/
    auth: { signature: true }
  - id: privacy.uk
    url: http://127.0.0.1:${UK_PORT}/
    auth: { signature: true }
  - id: privacy.us
    url: http://127.0.0.1:${US_PORT}/
    auth: { signature: true }
