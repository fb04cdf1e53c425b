cmake_minimum_required(VERSION 3.20)
project(example C)

find_package(thunderc REQUIRED)
thunderc_add_library(normalize ../normalize.trace)
thunderc_add_library(mlp ../mlp.trace CPU x86-64-v2 x86-64-v3)

add_executable(example main.c)
target_link_libraries(example PRIVATE normalize mlp)
