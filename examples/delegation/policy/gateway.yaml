listen: 127.0.0.1:${PUBLIC_PORT}
publicUrl: http://127.0.0.1:${PUBLIC_PORT}
admin:
  listen: 127.0.0.1:${ADMIN_PORT}
audit: audit.jsonl
signingKey: gateway.key

callers:
  chat:
    hmacSecret: ${CHAT_SECRET}
    mayClaim: ["rt:assistant"]
  reimburse:    # the first agent, as a caller of the second
    hmacSecret: ${REIMBURSE_SECRET}
    mayClaim: ["pd:finance"]
