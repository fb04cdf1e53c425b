thunderc_add_level(CodeGen Prims)
