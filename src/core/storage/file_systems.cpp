#include "core/storage/file_systems.h"

#include <arrow/filesystem/azurefs.h>
#include <arrow/filesystem/gcsfs.h>
#include <arrow/filesystem/s3fs.h>

#include "core/base/error.h"
#include "core/base/process.h"
#include "core/base/strings.h"
#include "core/storage/arrow_status.h"

namespace hone::storage {
namespace {

std::string or_variable(const std::string& given, std::initializer_list<const char*> names) {
  std::string value = given;
  for (const char* name : names) {
    if (value.empty()) value = environment(name).value_or("");
  }
  return value;
}

struct Endpoint {
  explicit Endpoint(const std::string& url) {
    const size_t mark = url.find("://");
    if (mark != std::string::npos) scheme = url.substr(0, mark);
    rest = url.substr(mark == std::string::npos ? 0 : mark + 3);
    while (rest.ends_with('/')) rest.pop_back();
  }

  std::string scheme = "https", rest;
};

// AWS's SDK must be shut down before its statics go, and atexit would come after those that it makes on first use. The
// main thread's own objects go before all of them.
struct S3Closer {
  ~S3Closer() {
    if (arrow::fs::IsS3Initialized()) static_cast<void>(arrow::fs::EnsureS3Finalized());
  }
};
[[maybe_unused]] const bool has_closer = []() noexcept {
  thread_local const S3Closer closer;
  return true;
}();

std::shared_ptr<arrow::fs::FileSystem> open_s3(const Location& location) {
  // With keys at hand, the SDK has no cause to look for a cloud's metadata service.
  if (!or_variable(location.access_key, {"AWS_ACCESS_KEY_ID"}).empty())
    setenv("AWS_EC2_METADATA_DISABLED", "true", /*replace=*/0);
  must(arrow::fs::EnsureS3Initialized());
  auto options = location.access_key.empty()
                     ? arrow::fs::S3Options::Defaults()
                     : arrow::fs::S3Options::FromAccessKey(location.access_key, location.secret_key);
  const Endpoint endpoint(or_variable(location.endpoint_url, {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}));
  options.scheme = endpoint.scheme;
  options.endpoint_override = endpoint.rest;
  options.region = or_variable(location.region, {"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (options.region.empty())
    options.region = endpoint.rest.empty() ? must(arrow::fs::ResolveS3BucketRegion(location.bucket)) : "us-east-1";
  options.connect_timeout = 10;
  options.request_timeout = 60;
  options.background_writes = false;  // which would hold a whole file in memory
  options.allow_delayed_open = true;  // so a small file takes one request
  options.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsDefaultRetryStrategy(3);
  return must(arrow::fs::S3FileSystem::Make(options));
}

std::shared_ptr<arrow::fs::FileSystem> open_gcs(const Location& location) {
  const Endpoint endpoint(or_variable(location.endpoint_url, {"STORAGE_EMULATOR_HOST"}));
  auto options = endpoint.scheme == "http" ? arrow::fs::GcsOptions::Anonymous() : arrow::fs::GcsOptions::Defaults();
  options.scheme = endpoint.scheme;
  options.endpoint_override = endpoint.rest;
  options.retry_limit_seconds = 10;
  return must(arrow::fs::GcsFileSystem::Make(options));
}

// The settings of a connection string, however they were given.
std::map<std::string, std::string> azure_settings(const Location& location) {
  std::map<std::string, std::string> settings;
  if (!location.account_url.empty()) {
    const bool is_token = location.credential.find("sig=") != std::string::npos;
    return {{"BlobEndpoint", location.account_url},
            {is_token ? "SharedAccessSignature" : "AccountKey", location.credential}};
  }
  const std::string text = or_variable(location.connection_string, {"AZURE_STORAGE_CONNECTION_STRING"});
  if (text.empty())
    return {{"AccountName", or_variable("", {"AZURE_STORAGE_ACCOUNT_NAME"})},
            {"AccountKey", or_variable("", {"AZURE_STORAGE_ACCOUNT_KEY"})}};
  for (const std::string_view entry : split(text, ";")) {
    if (const size_t equals = entry.find('='); equals != std::string_view::npos)
      settings.emplace(trim(entry.substr(0, equals)), trim(entry.substr(equals + 1)));
  }
  return settings;
}

// An endpoint is ACCOUNT.blob.SUFFIX, or as emulators have it, HOST/ACCOUNT.
std::shared_ptr<arrow::fs::FileSystem> open_azure(const Location& location) {
  std::map<std::string, std::string> settings = azure_settings(location);
  arrow::fs::AzureOptions options;
  options.account_name = settings["AccountName"];
  if (!settings["EndpointSuffix"].empty()) options.blob_storage_authority = ".blob." + settings["EndpointSuffix"];
  if (const Endpoint endpoint(settings["BlobEndpoint"]); !endpoint.rest.empty()) {
    const size_t slash = endpoint.rest.find('/'), dot = std::min(endpoint.rest.find('.'), endpoint.rest.size());
    const bool is_in_path = slash != std::string::npos;
    options.account_name = is_in_path ? endpoint.rest.substr(slash + 1) : endpoint.rest.substr(0, dot);
    options.blob_storage_authority = is_in_path ? endpoint.rest.substr(0, slash) : endpoint.rest.substr(dot);
    options.blob_storage_scheme = options.dfs_storage_scheme = endpoint.scheme;
  }
  options.dfs_storage_authority = options.blob_storage_authority;
  if (options.dfs_storage_authority.starts_with(".blob.")) options.dfs_storage_authority.replace(1, 4, "dfs");
  if (options.account_name.empty())
    throw UserError("Azure needs a connection string, or else the account's URL or name. docs/storage.md says how.");
  const std::string& token = settings["SharedAccessSignature"];
  if (!token.empty()) must(options.ConfigureSASCredential(token.starts_with('?') ? token : "?" + token));
  if (!settings["AccountKey"].empty()) must(options.ConfigureAccountKeyCredential(settings["AccountKey"]));
  options.background_writes = false;
  return must(arrow::fs::AzureFileSystem::Make(options));
}

}  // namespace

std::shared_ptr<arrow::fs::FileSystem> open_file_system(const Location& location) {
  must(arrow::fs::Initialize({.tls_ca_file_path = or_variable("", {"SSL_CERT_FILE", "CURL_CA_BUNDLE"})}));
  return location.type == "s3" ? open_s3(location) : location.type == "gcs" ? open_gcs(location) : open_azure(location);
}

}  // namespace hone::storage
