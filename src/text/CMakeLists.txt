add_library(tops_text STATIC
  classifier.c csv.c encoder.c gist.c glossary.c hub.c judge.c known.c language.c lexicon.c
  mismatch.c recogniser.c selector.c table.c wordings.c wordpiece.c)
target_link_libraries(tops_text PUBLIC tops_nn)

if(TOPS_DOWNLOAD)
  pkg_check_modules(DOWNLOAD REQUIRED IMPORTED_TARGET libcurl libcrypto)
  add_library(tops-download MODULE download.c)
  target_link_libraries(tops-download PRIVATE tops_base PkgConfig::DOWNLOAD)
endif()

if(TOPS_TESTS)
  add_executable(text_tool ${PROJECT_SOURCE_DIR}/tests/tools/text_tool.c)
  target_link_libraries(text_tool PRIVATE tops_text)
endif()
