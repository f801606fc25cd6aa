listen: 127.0.0.1:${PUBLIC_PORT}
publicUrl: http://127.0.0.1:${PUBLIC_PORT}
admin:
  listen: 127.0.0.1:${ADMIN_PORT}
audit: audit.jsonl
signingKey: gateway.key

callers:
  intake:
    hmacSecret: ${INTAKE_SECRET}
    mayClaim: ["rt:decision"]
