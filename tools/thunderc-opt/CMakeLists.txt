add_executable(thunderc-opt main.cpp)
target_link_libraries(thunderc-opt PRIVATE thunderc-Driver)
thunderc_use_mlir(thunderc-opt)
