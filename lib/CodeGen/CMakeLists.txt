thunderc_add_level(CodeGen Kernel)
