#include "core/storage/object_store.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <fmt/format.h>

#include <thread>

#include "core/base/digest.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/storage/arrow_status.h"

namespace hone::storage {
namespace {

constexpr int kRetries = 5;
constexpr int64_t kPieceBytes = 16 << 20;  // on S3, each read is a request

// Arrow passes on the clouds' codes as text alone.
constexpr std::string_view kRefusals =
    "ACCESS_DENIED,NO_SUCH_BUCKET,INVALID_ACCESS_KEY_ID,SIGNATURE_DOES_NOT_MATCH,PERMISSION_DENIED,UNAUTHENTICATED,"
    "NOT_FOUND,AuthenticationFailed,AuthorizationFailure,AuthorizationPermissionMismatch,ContainerNotFound,"
    "does not exist,not found";

}  // namespace

void ObjectStore::persist(const std::string& action, const std::string& key,
                          const std::function<void(arrow::fs::FileSystem&, const std::string&)>& body) {
  const Location place = location_.below(key);
  for (int retry = 0;; ++retry) {
    try {
      if (!system_) system_ = open_file_system(location_);
      body(*system_, place.prefix.empty() ? place.bucket : place.bucket + "/" + place.prefix);
      return;
    } catch (const UserError&) {
      throw;
    } catch (const std::system_error&) {
      throw;  // of a local file
    } catch (const std::exception& error) {
      const std::string message =
          fmt::format("cannot {} {}: {}.", action, place.address(), printable(trim(error.what()), 400));
      const auto is_said = [&](std::string_view code) { return message.find(code) != std::string::npos; };
      if (std::ranges::any_of(split(kRefusals, ","), is_said))
        throw UserError(message + " Check the address and the credentials.");
      if (retry == kRetries) throw std::runtime_error(message);
    }
    std::this_thread::sleep_for(std::chrono::seconds(1 << retry));
  }
}

std::vector<Object> ObjectStore::list() {
  std::vector<Object> found;
  persist("list", "", [&](arrow::fs::FileSystem& system, const std::string& path) {
    arrow::fs::FileSelector selector;
    selector.base_dir = path;
    selector.recursive = selector.allow_not_found = true;
    const arrow::fs::FileInfo own = must(system.GetFileInfo(path));
    for (const arrow::fs::FileInfo& each : own.IsFile() ? std::vector{own} : must(system.GetFileInfo(selector))) {
      if (each.IsFile())
        found.push_back({each.path().substr(std::min(each.path().size(), path.size() + 1)), each.size(),
                         fs::file_time_type::clock::from_sys(each.mtime())});
    }
  });
  return found;
}

std::string ObjectStore::upload(const File& file, const std::string& key) {
  std::string checksum;
  persist("write", key, [&](arrow::fs::FileSystem& system, const std::string& path) {
    const std::shared_ptr<arrow::io::OutputStream> stream = must(system.OpenOutputStream(path));
    Digest digest;
    try {
      std::string piece;
      for (int64_t at = 0, size = file.size(); at < size; at += std::ssize(piece)) {
        piece.resize(std::min(kPieceBytes, size - at));
        file.read_at(at, piece.data(), piece.size());
        must(stream->Write(piece));
        digest.add(piece);
      }
    } catch (...) {
      static_cast<void>(stream->Abort());  // or else its end would keep what there is
      throw;
    }
    must(stream->Close());
    checksum = digest.hex();
  });
  return checksum;
}

std::string ObjectStore::download(const std::string& key, const fs::path& file) {
  std::string checksum;
  fs::create_directories(file.parent_path());
  persist("read", key, [&](arrow::fs::FileSystem& system, const std::string& path) {
    const std::shared_ptr<arrow::io::InputStream> stream = must(system.OpenInputStream(path));
    write_file_atomically(file, [&](File& copy) {
      Digest digest;
      const auto piece = std::make_unique_for_overwrite<char[]>(kPieceBytes);
      while (const size_t count = must(stream->Read(kPieceBytes, piece.get()))) {
        copy.write({piece.get(), count});
        digest.add({piece.get(), count});
      }
      checksum = digest.hex();
    });
  });
  return checksum;
}

void ObjectStore::remove_folder(const std::string& key) {
  persist("delete", key, [&](arrow::fs::FileSystem& system, const std::string& path) {
    const auto is_there = [&] { return must(system.GetFileInfo(path)).IsDirectory(); };
    // On GCS, Arrow ends by deleting an object that stands for the folder, and fails if there never was one.
    if (const arrow::Status status = is_there() ? system.DeleteDir(path) : arrow::Status(); !status.ok() && is_there())
      must(status);
  });
}

}  // namespace hone::storage
