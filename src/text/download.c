// The download module: the only part of tops that opens a connection to another machine.
#include "text/download.h"

#include "base/file.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TOPS_API Download tops_download;

static void close_curl(void *curl) {
    curl_easy_cleanup(curl);
}

static void close_digest(void *digest) {
    EVP_MD_CTX_free(digest);
}

static void close_file(void *file) {
    fclose(file);
}

// libcurl leaves these variables to the program that uses it.
static void trust_usual_certificates(CURL *curl) {
    const char *const bundles[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"};
    for (int i = 0; i < LENGTH(bundles); i++) {
        const char *bundle = getenv(bundles[i]);
        if (bundle && *bundle)
            curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
    }
    const char *folder = getenv("SSL_CERT_DIR");
    if (folder && *folder)
        curl_easy_setopt(curl, CURLOPT_CAPATH, folder);
}

static void configure(CURL *curl, const char *url, const char *token) {
    enum { DEFAULT_PATIENCE = 20 }; // seconds without a byte
    const char *timeout = getenv("HF_HUB_DOWNLOAD_TIMEOUT");
    long patience = timeout ? strtol(timeout, NULL, 10) : 0;
    patience = patience > 0 ? patience : DEFAULT_PATIENCE;
    const char *schemes = strncasecmp(url, "http:", 5) == 0 ? "http,https" : "https";
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, schemes);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, patience);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, patience);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tops/" TOPS_VERSION);
    if (token) { // libcurl drops it when a redirect changes the host, the port or the scheme
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    }
    trust_usual_certificates(curl);
}

static tops_status perform(CURL *curl, tops_error *error) {
    char cause[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);

    long answer = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer);
    if (answer == 401 || answer == 403 || answer == 404)
        return FAIL(error, TOPS_ERROR_IO,
                    "it is not there, or needs a valid HF_TOKEN (HTTP %ld): check the name",
                    answer);
    if (result != CURLE_OK)
        return FAIL(error, TOPS_ERROR_IO, "%s", *cause ? cause : curl_easy_strerror(result));
    return TOPS_OK;
}

// The first such header along the redirects, if it holds exactly this many hexadecimal digits.
static bool read_digits(CURL *curl, const char *name, size_t count, char *digits) {
    struct curl_header *header;
    CURLHcode found = CURLHE_MISSING;
    for (int request = 0; found == CURLHE_MISSING; request++)
        found = curl_easy_header(curl, name, 0, CURLH_HEADER, request, &header);
    if (found != CURLHE_OK)
        return false;
    const char *value = header->value + strspn(header->value, "W/\"");
    if (strspn(value, HEX_DIGITS) != count)
        return false;
    *(char *)mempcpy(digits, value, count) = '\0';
    return true;
}

static bool read_receipt(CURL *curl, Receipt *receipt) {
    const char *const names[] = {"X-Linked-ETag", "ETag"};
    for (int i = 0; i < LENGTH(names); i++)
        if (read_digits(curl, names[i], SHA256_DIGITS, receipt->checksum) ||
            read_digits(curl, names[i], SHA1_DIGITS, receipt->checksum))
            return read_digits(curl, "X-Repo-Commit", COMMIT_DIGITS, receipt->commit);
    return false;
}

// Mirrors describe a file only when asked for its head. The store that the hub redirects to may
// turn that request down, by when the hub has said all that is needed.
static tops_status ask_for_receipt(CURL *curl, Receipt *receipt, tops_error *error) {
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    tops_status status = perform(curl, error);
    if (read_receipt(curl, receipt))
        return TOPS_OK;
    TRY(status);
    return FAIL(error, TOPS_ERROR_IO,
                "the answer has no commit and checksum, so it is not from a model hub");
}

static tops_status receive(CURL *curl, FILE *file, tops_error *error) {
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, file);
    tops_status status = perform(curl, error);
    if (fflush(file) != 0 || ferror(file) || fsync(fileno(file)) != 0)
        return FAIL(error, TOPS_ERROR_IO, "the cache folder cannot take it: is its disk full?");
    return status;
}

// Large files go by their SHA-256, and small ones by their name in Git.
static tops_status verify(Arena *arena, const char *path, const char *checksum, tops_error *error) {
    Bytes contents;
    TRY(file_map(arena, path, &contents, error));
    bool is_git = strlen(checksum) == SHA1_DIGITS;
    const char *prefix = arena_format(arena, "blob %" PRId64, contents.size);
    EVP_MD_CTX *digest = arena_defer(arena, close_digest, EVP_MD_CTX_new());
    TRY(arena_check(arena, error));
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    bool same = digest && EVP_DigestInit(digest, is_git ? EVP_sha1() : EVP_sha256()) &&
                EVP_DigestUpdate(digest, prefix, is_git ? strlen(prefix) + 1 : 0) &&
                EVP_DigestUpdate(digest, contents.data, contents.size) &&
                EVP_DigestFinal(digest, sum, &size);
    for (unsigned i = 0; same && i < size; i++)
        same = checksum[2 * i] == HEX_DIGITS[sum[i] / 16] &&
               checksum[2 * i + 1] == HEX_DIGITS[sum[i] % 16];
    return same ? TOPS_OK
                : FAIL(error, TOPS_ERROR_IO, "what arrived does not match the hub's checksum");
}

tops_status tops_download(const char *url, const char *token, const char *path, Receipt *receipt,
                          tops_error *error) {
    SCOPED_ARENA(scratch);
    FILE *file = fopen(path, "wbe");
    if (!file)
        return file_fail(error, "write", path);
    arena_defer(&scratch, close_file, file);
    CURL *curl = arena_defer(&scratch, close_curl, curl_easy_init());
    scratch.failed |= !curl;
    TRY(arena_check(&scratch, error));
    configure(curl, url, token);
    TRY(ask_for_receipt(curl, receipt, error));
    TRY(receive(curl, file, error));
    return verify(&scratch, path, receipt->checksum, error);
}
