core_sources += files('online.cpp', 'text_rows.cpp')
binding_sources += files('../../bindings/streaming.cpp')
