pkg_check_modules(SERVE REQUIRED IMPORTED_TARGET libwebsockets msgpack-c)
add_library(tops-serve MODULE access.c array.c channel.c connection.c listener.c map.c openpi.c
  pictures.c ready_maps.c reply.c server.c session.c stream.c translate.c value.c vla_eval.c)
target_link_libraries(tops-serve PRIVATE tops_policy tops_data PkgConfig::SERVE)
