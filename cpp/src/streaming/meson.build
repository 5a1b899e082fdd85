core_sources += files('online.cpp')
binding_sources += files('../../bindings/streaming.cpp')
