add_custom_target(thunderc-tablegen)
