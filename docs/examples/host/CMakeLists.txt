cmake_minimum_required(VERSION 3.22)
project(Host LANGUAGES CXX)

find_package(Glu 0.1 REQUIRED)

add_executable(host host.cpp)
target_link_libraries(host PRIVATE GluCompiler)
