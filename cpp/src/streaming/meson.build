core_sources += files('online.cpp', 'format_rows.cpp', 'parse_rows.cpp')
binding_sources += files('../../bindings/streaming.cpp')
