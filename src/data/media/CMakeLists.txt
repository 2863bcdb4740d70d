target_sources(tops_data PRIVATE media.c)
if(TOPS_MEDIA)
  add_reader(media SOURCES decoder.c picture.c video.c webm.c
             PACKAGES libavcodec libavformat libavutil libswscale)
endif()
