thunderc_add_level(Driver Import Target Loader)
