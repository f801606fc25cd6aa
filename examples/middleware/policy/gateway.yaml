publicUrl: http://127.0.0.1:${PUBLIC_PORT}    # the agent's own address
audit: audit.jsonl

callers:
  chat:
    hmacSecret: ${CHAT_SECRET}
    mayClaim: ["rt:assistant", "rt:decision", "pd:finance"]
