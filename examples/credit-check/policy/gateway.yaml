listen: 127.0.0.1:${PUBLIC_PORT}
publicUrl: http://127.0.0.1:${PUBLIC_PORT}
admin:
  listen: 127.0.0.1:${ADMIN_PORT}
audit: audit.jsonl
signingKey: gateway.key

callers:
  desk:
    hmacSecret: ${DESK_SECRET}
    mayClaim: ["rt:assistant"]
  orchestrator:
    hmacSecret: ${ORCHESTRATOR_SECRET}
    mayClaim: ["pd:lending"]
  source:    # may join the roster, and may call nobody
    hmacSecret: ${SOURCE_SECRET}
    mayRegister:
      namespaces: [sources]
      addresses: ["http://127.0.0.1:*"]
