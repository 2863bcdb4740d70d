// Video files. Opening one lists its frames, so that each can be found by its number and checked
// by its time stamp: a frame that the decoder drops cannot shift those after it.
#include "data/media/decoder.h"

#include "data/reader.h"

#include <inttypes.h>
#include <libavformat/avformat.h>
#include <stdlib.h>

#define REMEDY "download or copy it again"

typedef struct {
    int64_t shown, decoded; // FFmpeg's pts and dts
} Keyframe;

typedef struct {
    int64_t shown;
    Keyframe start; // where decoding must start to reach this frame
} Entry;

typedef struct {
    Video video;
    AVFormatContext *file;
    AVStream *stream;
    AVCodecContext *decoder;
    AVPacket *packet;
    AVFrame *decoded, *rgb;
    Entry *entries; // (frames), by `shown`
    int64_t next;   // the frame that the decoder gives next, or -1 if that is not known
} VideoFile;

static void close_file(void *handle) {
    VideoFile *video = handle;
    avformat_close_input(&video->file);
    av_free(video->entries);
}

static tops_status read_header(Arena *arena, const char *path, VideoFile **opened,
                               tops_error *error) {
    FileKind kind;
    TRY(recognise_file(path, &kind, error));
    VideoFile *video = *opened = NEW(arena, VideoFile, 1);
    const char *url = arena_format(arena, "file:%s", path);
    TRY(arena_check(arena, error));
    arena_defer(arena, close_file, video);
    TRY(arena_check(arena, error));

    // Other containers include playlists, which would have FFmpeg open whatever they name.
    AVDictionary *options = NULL;
    int code = av_dict_parse_string(&options, "protocol_whitelist=file format_whitelist=mp4,webm",
                                    "=", " ", 0);
    if (code >= 0)
        code = avformat_open_input(&video->file, url, NULL, &options);
    av_dict_free(&options);
    if (code < 0)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it is truncated or damaged, or not an MP4 or Matroska video: " REMEDY);
    for (unsigned i = 0; i < video->file->nb_streams; i++) {
        AVStream *stream = video->file->streams[i];
        if (!video->stream && stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO)
            video->stream = stream;
        else
            stream->discard = AVDISCARD_ALL;
    }
    if (!video->stream)
        return FAIL(error, TOPS_ERROR_DATA, "it is truncated, or has no video track: " REMEDY);
    return TOPS_OK;
}

static int read_packet(VideoFile *video) {
    int code;
    do {
        av_packet_unref(video->packet);
        code = av_read_frame(video->file, video->packet);
    } while (code >= 0 && video->packet->stream_index != video->stream->index);
    return code >= 0 && (video->packet->flags & AV_PKT_FLAG_CORRUPT) ? AVERROR_INVALIDDATA : code;
}

static int compare_entries(const void *a, const void *b) {
    int64_t first = ((const Entry *)a)->shown, second = ((const Entry *)b)->shown;
    return (first > second) - (first < second);
}

static tops_status list_frames(VideoFile *video, tops_error *error) {
    const AVPacket *packet = video->packet;
    Keyframe latest = {0}, before = {0};
    int64_t end = 0;
    int code, packets = 0, frames = 0;
    for (; (code = read_packet(video)) >= 0; packets++) {
        if (packets == 0 || (packet->flags & AV_PKT_FLAG_KEY)) {
            before = latest;
            latest = (Keyframe){packet->pts, packet->dts};
        }
        if (packet->flags & AV_PKT_FLAG_DISCARD) // cut away by an edit list
            continue;
        // A frame that is shown before its keyframe may refer to the group before.
        Entry entry = {packet->pts, packet->pts < latest.shown ? before : latest};
        if (!av_dynarray2_add((void **)&video->entries, &frames, sizeof entry, (uint8_t *)&entry))
            return FAIL(error, TOPS_ERROR_MEMORY, "out of memory");
        end = MAX(end, av_sat_add64(packet->pts, MAX(packet->duration, 1)));
    }
    bool is_short = video->stream->nb_frames > 0 && // as only MP4 declares
                    packets < avformat_index_get_entries_count(video->stream);
    if (code != AVERROR_EOF || is_short || frames == 0)
        return FAIL(error, TOPS_ERROR_DATA, "it is truncated or damaged after %d frames: " REMEDY,
                    frames);
    qsort(video->entries, frames, sizeof(Entry), compare_entries);
    for (int i = 1; i < frames; i++)
        if (video->entries[i].shown == video->entries[i - 1].shown)
            return FAIL(error, TOPS_ERROR_DATA,
                        "frames %d and %d have the same time stamp: encode it again", i - 1, i);
    video->video.frames = frames;
    video->video.seconds = end * av_q2d(video->stream->time_base);
    return TOPS_OK;
}

static double shown_at(const VideoFile *video, int64_t frame) {
    return frame < video->video.frames
               ? video->entries[frame].shown * av_q2d(video->stream->time_base)
               : video->video.seconds;
}

static int64_t frame_at(const Video *public, double seconds) {
    const VideoFile *video = (const VideoFile *)public;
    int64_t low = 0, high = public->frames;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (seconds > (shown_at(video, middle) + shown_at(video, middle + 1)) / 2)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Containers seek by one time stamp or the other, so aim at the earlier and read on from there.
static int start_at(VideoFile *video, Keyframe keyframe) {
    int64_t time = keyframe.decoded == AV_NOPTS_VALUE ? keyframe.shown : keyframe.decoded;
    int code = av_seek_frame(video->file, video->stream->index, time, AVSEEK_FLAG_BACKWARD);
    avcodec_flush_buffers(video->decoder);
    while (code >= 0 && (code = read_packet(video)) >= 0)
        if (video->packet->pts == keyframe.shown)
            return avcodec_send_packet(video->decoder, video->packet);
    return code;
}

static int decode_next(VideoFile *video) {
    int code;
    while ((code = avcodec_receive_frame(video->decoder, video->decoded)) == AVERROR(EAGAIN)) {
        code = read_packet(video);
        if (code >= 0 || code == AVERROR_EOF)
            code = avcodec_send_packet(video->decoder, code >= 0 ? video->packet : NULL);
        if (code < 0)
            return code;
    }
    return code;
}

static bool decode_frame(VideoFile *video, int64_t frame) {
    Entry wanted = video->entries[frame];
    bool is_on_the_way = video->next >= 0 && video->next <= frame &&
                         wanted.start.shown <= video->entries[video->next].shown;
    if (!is_on_the_way && start_at(video, wanted.start) < 0)
        return false;
    do {
        if (decode_next(video) < 0 ||
            (video->decoded->pts >= wanted.start.shown && frame_is_damaged(video->decoded)))
            return false;
    } while (video->decoded->pts < wanted.shown);
    return video->decoded->pts == wanted.shown;
}

static tops_status read_frame(Video *public, int64_t frame, Image *image, tops_error *error) {
    VideoFile *video = (VideoFile *)public;
    bool is_decoded = frame >= 0 && frame < public->frames && decode_frame(video, frame);
    video->next = is_decoded ? frame + 1 : -1;
    if (!is_decoded)
        return FAIL(error, TOPS_ERROR_DATA, "it is damaged at or near frame %" PRId64 ": " REMEDY,
                    frame);
    return convert_to_rgb(video->decoded, video->rgb, image, error);
}

tops_status tops_media_open_video(Arena *arena, const char *path, Video **opened,
                                  tops_error *error) {
    VideoFile *video;
    TRY(read_header(arena, path, &video, error));
    video->video = (Video){.frame_at = frame_at, .read = read_frame};
    video->next = -1;
    video->packet = new_packet(arena);
    video->decoded = new_frame(arena);
    video->rgb = new_frame(arena);
    TRY(arena_check(arena, error));
    const AVCodecParameters *stream = video->stream->codecpar;
    TRY(decoder_open(arena, stream->codec_id, stream, &video->decoder, error));
    TRY(list_frames(video, error));
    *opened = &video->video;
    return TOPS_OK;
}

tops_status tops_media_measure_video(const char *path, int *height, int *width, tops_error *error) {
    SCOPED_ARENA(scratch);
    VideoFile *video;
    TRY(read_header(&scratch, path, &video, error));
    // Not every header has the size, so this may decode a frame.
    if (avformat_find_stream_info(video->file, NULL) < 0)
        return FAIL(error, TOPS_ERROR_DATA, "it is damaged: " REMEDY);
    *height = video->stream->codecpar->height;
    *width = video->stream->codecpar->width;
    return check_picture_size(*height, *width, error);
}
