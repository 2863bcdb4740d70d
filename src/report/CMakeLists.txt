# The page is put together here, in the build's folder, and page.c includes the result.
set(scripts elements.js chart.js runs.js results.js training.js sources.js schedules.js
            diagnostics.js tables.js main.js)

# Joins the files into NAME, and gives NAME_HASH as a Content-Security-Policy wants it: in base64.
function(read_with_hash name)
  set(text "")
  foreach(file ${ARGN})
    file(READ page/${file} part)
    string(APPEND text "\n${part}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
  endforeach()
  string(SHA256 hex "${text}")
  set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  set(hash "")
  foreach(index RANGE 42) # each digit's six bits lie within two hexadecimal ones
    math(EXPR start "${index} * 3 / 2")
    string(SUBSTRING "${hex}0" ${start} 2 pair)
    math(EXPR value "(0x${pair} >> (2 - ${index} % 2 * 2)) & 63")
    string(SUBSTRING ${digits} ${value} 1 digit)
    string(APPEND hash ${digit})
  endforeach()
  set(${name} "${text}" PARENT_SCOPE)
  set(${name}_HASH "sha256-${hash}=" PARENT_SCOPE)
endfunction()

read_with_hash(STYLE layout.css figures.css)
read_with_hash(SCRIPT ${scripts})
set(page ${CMAKE_CURRENT_BINARY_DIR}/page.html)
configure_file(page/page.html ${page} @ONLY)

add_library(tops_report STATIC clouds.c evaluations.c flows.c page.c runs.c training.c values.c)
set_source_files_properties(page.c PROPERTIES OBJECT_DEPENDS ${page}
                                              COMPILE_DEFINITIONS REPORT_PAGE="${page}")
target_link_libraries(tops_report PUBLIC tops_train)
