# Settings of the café's order service.
server:
  port: 8080
spring:
  application:
    name: orders
  datasource:
    password: ${DATABASE_PASSWORD}

myconf:
  handler:
    backpressure-buffer-size: 5000
    debounce-time-millis: 1500
    max-allowed-lag-millis: ${SLUICE_TEST_LAG:30000}
    partition-ttl-factor: 4
    handler-thread-per-core: 2
    handler-queue-cap: 100
    default-retry-count: 7
    default-backoff-millis: 250
    enable:
      OrderHandler: true
      "[billing/Zoë]": false
  threads:
    fallback: event-loop
    pools:
      event-loop:
        workers: 1
      database:
        workers: 2
        queue-cap: 1
      http:
        workers: 50
    routes:
      - type: database/sql.DB
        pool: database
      - type: net/http.Client
        pool: http
