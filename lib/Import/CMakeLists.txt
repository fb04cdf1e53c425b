thunderc_add_level(Import Prims zip)
