myconf:
  handler:
    debounce-time: 2s
    max-wait: 30s
    retry-count: 3
    backoff: 200ms
    catch-up-keys: 10000
    enable:
      search: true
      cache: true
