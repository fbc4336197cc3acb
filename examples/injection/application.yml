myconf:
  threads:
    fallback: event-loop
    pools:
      event-loop:
        workers: 1
      database:
        workers: 2
      http:
        workers: 8
    routes:
      - type: database/sql.DB
        pool: database
      - type: net/http.Client
        pool: http
