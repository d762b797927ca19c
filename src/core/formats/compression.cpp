#include "core/formats/compression.h"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace hone::formats {
namespace {

constexpr size_t kAlwaysAllowed = size_t{256} << 20;
constexpr size_t kMaxRatio = 200;
constexpr size_t kPiece = 1 << 17;
constexpr std::string_view kGzip = "\x1F\x8B";

[[noreturn]] void refuse_damaged(const std::string& name, std::string_view reason) {
  throw UserError(fmt::format("{} cannot be decompressed: {}. Copy or download it again.", name, reason));
}

void gunzip(std::string_view rest, const std::string& name, Unpacked& out) {
  z_stream stream{};
  if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  std::string piece(kPiece, '\0');
  while (true) {
    const size_t offered = std::min(rest.size(), kPiece);
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = kPiece;
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END)
      refuse_damaged(name, stream.msg != nullptr ? stream.msg : "it ends early");
    rest.remove_prefix(offered - stream.avail_in);
    out.append({piece.data(), kPiece - stream.avail_out});
    if (status == Z_OK) continue;
    if (rest.find_first_not_of('\0') == std::string_view::npos) return;
    inflateReset(&stream);  // files that were joined
  }
}

void unzstd(std::string_view bytes, const std::string& name, Unpacked& out) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, 31);  // zstd --long=31, as large corpora use
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  std::string piece(kPiece, '\0');
  for (size_t wanted = 1; wanted != 0 || input.pos < input.size;) {
    ZSTD_outBuffer output{piece.data(), kPiece, 0};
    const bool had_input = input.pos < input.size;
    wanted = ZSTD_decompressStream(context.get(), &output, &input);
    if (ZSTD_isError(wanted) != 0) refuse_damaged(name, ZSTD_getErrorName(wanted));
    if (!had_input && output.pos == 0) refuse_damaged(name, "it ends early");
    out.append({piece.data(), output.pos});
  }
}

}  // namespace

Unpacked::Unpacked(std::string name, size_t compressed_size)
    : name_(std::move(name)), limit_(std::max(kAlwaysAllowed, kMaxRatio * compressed_size)) {}

void Unpacked::append(std::string_view bytes) {
  if (spool_.size() + bytes.size() > limit_) {
    throw UserError(
        fmt::format("{} decompresses to more than the limit of {} MiB or {} times its size. If that is "
                    "right, decompress it yourself.",
                    name_, kAlwaysAllowed >> 20, kMaxRatio));
  }
  spool_.append(bytes);
}

Bytes decompress(const Bytes& bytes, const std::string& name) {
  const std::string_view view = bytes.view();
  const bool is_zstd = view.starts_with("\x28\xB5\x2F\xFD") || view.starts_with("\x50\x2A\x4D\x18");  // or pzstd's
  if (!is_zstd && !view.starts_with(kGzip)) return bytes;
  Unpacked out(name, view.size());
  is_zstd ? unzstd(view, name, out) : gunzip(view, name, out);
  return out.finish();
}

std::string ending_of(const fs::path& path) {
  const std::string ending = lower(path.extension().string());
  return ending == ".gz" || ending == ".zst" || ending == ".zstd" ? lower(path.stem().extension().string()) : ending;
}

}  // namespace hone::formats
