thunderc_add_level(Driver Import Target Loader)
target_link_libraries(thunderc-Driver PRIVATE Eigen3::Eigen)
