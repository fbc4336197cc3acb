myconf:
  handler:
    debounce-time: 2s
    max-wait: 30s
    retry-count: 3
    backoff: 200ms
    # These limits are low, so that they are easy to reach.
    max-pending: 400
    buffer-size: 100
    enable:
      search: true
      cache: true
