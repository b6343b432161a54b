# From ../compose: docker compose -f compose.yaml -f ../kvrocks/compose.yaml up --build
services:
  redis:
    image: apache/kvrocks:2.14.0
    entrypoint: [sh, /etc/kvrocks/start.sh]
    command: !reset []
    environment:
      REDIS_PASSWORD: ${REDIS_PASSWORD}
    volumes: !override ["../kvrocks:/etc/kvrocks:ro", "kvrocks:/var/lib/kvrocks"]

volumes:
  kvrocks:
