myconf:
  handler:
    debounce-time: 500ms
    retry-count: ${RETRIES:5}
    enable:
      OrderHandler: false
