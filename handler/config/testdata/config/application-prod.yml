myconf.handler.retry-count: 10
