// The cache is laid out as huggingface_hub's is, so each finds what the other has fetched:
//
//     models--ORG--NAME/blobs/CHECKSUM             the contents
//                       snapshots/COMMIT/FILE      a link to them
//                       refs/main                  the commit
#include "text/hub.h"

#include "base/file.h"
#include "base/module.h"
#include "text/download.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

static const Module downloader = {"libtops-download.so", "downloading", "libcurl (TOPS_DOWNLOAD)"};

typedef struct {
    Arena *arena;
    const char *model, *file;
    const char *home, *folder; // of everything from the hub, and of this model
    const char *commit;        // NULL until some file of the model is cached
} Request;

static const char *variable(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static const char *path_variable(Arena *arena, const char *name, const char *otherwise) {
    const char *path = variable(name, otherwise);
    return path && strncmp(path, "~/", 2) == 0
               ? arena_format(arena, "%s%s", variable("HOME", "."), path + 1)
               : path;
}

static bool is_offline(void) {
    const char *const yes[] = {"1", "on", "yes", "true"};
    const char *value = variable("HF_HUB_OFFLINE", variable("TRANSFORMERS_OFFLINE", ""));
    for (int i = 0; i < LENGTH(yes); i++)
        if (strcasecmp(value, yes[i]) == 0)
            return true;
    return false;
}

// NAME or ORG/NAME
static bool is_hub_name(const char *model) {
    const char *end = model + strspn(model, NAME_CHARACTERS);
    if (*end == '/' && end > model && end[1])
        end += 1 + strspn(end + 1, NAME_CHARACTERS);
    return *model && *model != '.' && !*end && !strstr(model, "..");
}

// NULL if the file cannot be read.
static const char *first_word(Arena *arena, const char *path) {
    Bytes contents;
    if (!path || file_read(arena, path, &contents, NULL) != TOPS_OK)
        return NULL;
    char *word = (char *)contents.data;
    word[strcspn(word, " \r\n")] = '\0';
    return *word ? word : NULL;
}

static tops_status locate(Request *request, tops_error *error) {
    Arena *arena = request->arena;
    const char *caches = path_variable(arena, "XDG_CACHE_HOME", "~/.cache");
    request->home = path_variable(arena, "HF_HOME", arena_format(arena, "%s/huggingface", caches));
    const char *cache = path_variable(
        arena, "HF_HUB_CACHE",
        variable("HUGGINGFACE_HUB_CACHE", arena_format(arena, "%s/hub", request->home)));
    const char *model = request->model, *slash = strchrnul(model, '/');
    request->folder = arena_format(arena, "%s/models--%.*s%s%s", cache, (int)(slash - model), model,
                                   *slash ? "--" : "", *slash ? slash + 1 : "");
    const char *commit = first_word(arena, arena_format(arena, "%s/refs/main", request->folder));
    if (commit && strlen(commit) == COMMIT_DIGITS && strspn(commit, HEX_DIGITS) == COMMIT_DIGITS)
        request->commit = commit;
    return arena_check(arena, error);
}

static tops_status make_subfolder(const Request *request, const char *name, const char **path,
                                  tops_error *error) {
    *path = arena_format(request->arena, "%s/%s", request->folder, name);
    TRY(arena_check(request->arena, error));
    return file_make_folders(*path, error);
}

static void remove_file(void *path) {
    unlink(path);
}

// A name that no other download uses. What is still under it goes with the request's arena.
static tops_status make_draft(const Request *request, const char **path, tops_error *error) {
    char *name = arena_format(request->arena, "%s/blobs/XXXXXX.incomplete", request->folder);
    *path = name;
    const char *blobs;
    TRY(make_subfolder(request, "blobs", &blobs, error));
    int draft = mkostemps(name, sizeof ".incomplete" - 1, O_CLOEXEC);
    if (draft < 0)
        return file_fail(error, "write in", blobs);
    fchmod(draft, 0644); // a cache may serve several users
    close(draft);
    arena_defer(request->arena, remove_file, name);
    return arena_check(request->arena, error);
}

static tops_status place(const Request *request, const char *draft, const char *subfolder,
                         const char *name, tops_error *error) {
    const char *folder;
    TRY(make_subfolder(request, subfolder, &folder, error));
    const char *path = arena_format(request->arena, "%s/%s", folder, name);
    TRY(arena_check(request->arena, error));
    return rename(draft, path) == 0 ? TOPS_OK : file_fail(error, "write", path);
}

static tops_status store(Request *request, const char *contents, const Receipt *receipt,
                         tops_error *error) {
    const char *link, *snapshot = arena_format(request->arena, "snapshots/%s", receipt->commit);
    const char *blob = arena_format(request->arena, "../../blobs/%s", receipt->checksum);
    TRY(make_draft(request, &link, error));
    if (unlink(link) == 0 && symlink(blob, link) == 0)
        TRY(place(request, contents, "blobs", receipt->checksum, error));
    else
        link = contents; // a file system without links keeps the contents in the snapshot
    TRY(place(request, link, snapshot, request->file, error));

    const char *reference;
    request->commit = arena_format(request->arena, "%s", receipt->commit);
    TRY(make_draft(request, &reference, error));
    TRY(file_replace(reference, &(Bytes){receipt->commit, COMMIT_DIGITS}, 1, error));
    return place(request, reference, "refs", "main", error);
}

static tops_status download(Request *request, const char *endpoint, tops_error *error) {
    if (is_offline())
        return FAIL(error, TOPS_ERROR_IO, "HF_HUB_OFFLINE is set, and it is not in %s",
                    request->folder);
    Arena *arena = request->arena;
    Download *function;
    TRY(module_symbol(downloader, "tops_download", (void **)&function, error));
    const char *token_path =
        path_variable(arena, "HF_TOKEN_PATH", arena_format(arena, "%s/token", request->home));
    const char *token = variable("HF_TOKEN", first_word(arena, token_path));
    // Files of one model come from one commit, even if the hub has a newer one by now.
    int length = (int)strlen(endpoint) - (endpoint[strlen(endpoint) - 1] == '/');
    const char *url = arena_format(arena, "%.*s/%s/resolve/%s/%s", length, endpoint, request->model,
                                   request->commit ? request->commit : "main", request->file);
    const char *draft;
    Receipt receipt;
    TRY(make_draft(request, &draft, error));
    TRY(function(url, token, draft, &receipt, error));
    return store(request, draft, &receipt, error);
}

static const char *cached_path(Arena *arena, const Request *request) {
    return arena_format(arena, "%s/snapshots/%s/%s", request->folder, request->commit,
                        request->file);
}

static tops_status check_folder_file(const char *path, tops_error *error) {
    SCOPED_ARENA(scratch);
    Bytes contents;
    TRY(file_map(&scratch, path, &contents, error));
    return error_context(refuse_lfs_pointer(contents, error), error, "%s", path);
}

tops_status hub_file(Arena *arena, const char *model, const char *file, const char **path,
                     tops_error *error) {
    if (file_is_folder(model)) {
        *path = arena_format(arena, "%s/%s", model, file);
        TRY(arena_check(arena, error));
        return check_folder_file(*path, error);
    }
    if (!is_hub_name(model))
        return FAIL(error, TOPS_ERROR_IO,
                    "'%s' is neither a folder nor the name of a model on the hub", model);
    SCOPED_ARENA(scratch);
    Request request = {&scratch, model, file, NULL, NULL, NULL};
    TRY(locate(&request, error));
    *path = request.commit ? cached_path(arena, &request) : NULL;
    if (*path && file_exists(*path))
        return TOPS_OK;
    const char *endpoint = variable("HF_ENDPOINT", "https://huggingface.co");
    tops_status status = download(&request, endpoint, error);
    if (status != TOPS_OK) {
        error_append(error, ". Without the hub, use a folder that holds the model's files");
        return error_context(status, error, "cannot get %s of %s from %s", file, model, endpoint);
    }
    *path = cached_path(arena, &request);
    return arena_check(arena, error);
}
