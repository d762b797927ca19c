#include "core/base/digest.h"
#include "core/base/loopback.h"
#include "core/base/machine.h"
#include "core/base/secret_stream.h"
#include "core/base/strings.h"
#include "support/testing.h"

namespace hone {
namespace {

TEST(Numbers, AreWholeTextsAndFinite) {
  EXPECT_EQ(parse_number(" 2e-5 "), 2e-5);
  EXPECT_EQ(parse_number("+.5"), 0.5);
  for (const char* text : {"", "nan", "inf", "1e999", "1,5", "3x", "+-1", "0x10"})
    EXPECT_EQ(parse_number(text), std::nullopt) << text;
  EXPECT_EQ(parse_integer("99999999999999999999"), std::nullopt);
}

// Whatever passes this check is later written as JSON, so the two must agree.
RC_GTEST_PROP(Utf8, IsValidExactlyWhenJsonAcceptsIt, ()) {
  const Strings pieces{"a",    "é",    "€",    "😀",   "\xC0", "\xC2", "\xE0", "\xED",
                       "\xF0", "\xF4", "\xF5", "\x80", "\x90", "\xA0", "\xBF"};
  const std::string text = join(*rc::gen::resize(5, rc::gen::container<Strings>(rc::gen::elementOf(pieces))), "");
  RC_ASSERT(first_invalid_utf8(text).has_value() == !BigJson::accept("\"" + text + "\""));
}

TEST(Loopback, IsDecidedByTheHostAlone) {
  for (const char* url : {"http://localhost", "https://a:b@LOCALHOST:1/x", "http://127.0.0.2:80", "http://[::1]:80/"})
    EXPECT_TRUE(has_loopback_host(url)) << url;
  for (const char* url : {"http://localhost.example", "http://127.example", "http://127.0.0.1.example", "",
                          "http://localhost:80@a.example", "http://a.example/?to=http://127.0.0.1", "http://128.0.0.1"})
    EXPECT_FALSE(has_loopback_host(url)) << url;
}

TEST(Messages, ShowUsersTextHarmlessly) {
  EXPECT_EQ(quote("a\x1b[2J\nb"), "'a\\x1b[2J\\nb'");
  EXPECT_EQ(shorten("aéé", 2), "a…");
  EXPECT_EQ(quote_some(Strings{"a", "b", "c"}, 2), "'a', 'b' and 1 more");
  EXPECT_EQ(count_of(1200, "class"), "1,200 classes");
  EXPECT_EQ(format_duration(3725), "1:02:05");
}

TEST(JsonText, HasStringsForNonFiniteNumbersAndALimitOnDepth) {
  EXPECT_EQ(json_line(Json::array({json_number(NAN), json_number(-HUGE_VAL), json_float(0.1F)})),
            "[\"NaN\",\"-Infinity\",0.1]\n");
  EXPECT_THAT(refusal([] { parse_json(std::string(100000, '['), "f"); }), HasSubstr("f: JSON nested more than 64"));
  EXPECT_TRUE(parse_json("\"\\\"" + std::string(100, '[') + "\"", "f").is_string());
}

TEST(Digests, MatchKnownValues) {
  const TemporaryFolder folder;
  EXPECT_EQ(sha256_of_file(folder.write("a", "abc")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(git_blob_id_of_file(folder.write("b", "")), "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
}

TEST(Files, ReplacingAFolderLeavesOnlyTheNewOne) {
  const TemporaryFolder folder;
  for (const char* name : {"first", "second"}) {
    write_folder_atomically(folder.path() / "model",
                            [&](const fs::path& staged) { write_file_atomically(staged / name, name); });
  }
  Strings left;
  for (const auto& entry : fs::recursive_directory_iterator(folder.path())) left.push_back(entry.path().filename());
  EXPECT_THAT(left, ElementsAre("model", "second"));
  EXPECT_THAT(refusal([&] { read_file(folder.path() / "model/second", 3); }), HasSubstr("limit"));
}

TEST(Threads, FollowTheTightestQuotaAboveTheProcess) {
  unsetenv("OMP_NUM_THREADS");
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/pods/mine\n");
  root.write("sys/fs/cgroup/pods/mine/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu.max", "6400000 100000\n");
  root.write("sys/fs/cgroup/pods/cpu.max", "200000 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), 2);
  EXPECT_LE(automatic_threads({}, root.path()).threads, 2);
  root.write("sys/fs/cgroup/pods/mine/cpu.max", "50000 100000\n");
  EXPECT_EQ(automatic_threads({}, root.path()).threads, 1);
  EXPECT_EQ(automatic_threads({}, root.path()).reason, "a CPU quota of 0.5");
}

TEST(Threads, FollowAVersion1Quota) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n");  // a container sees its own group as the root
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpu_quota(root.path()), 1.5);
}

// RFC 8439, appendix A.1, the first vector: all zeros.
TEST(SecretStream, IsChaCha20) {
  const SecretStream stream(std::string(SecretStream::kKeyBytes, '\0'));
  std::array<uint64_t, 2> words{};
  stream.fill(0, 0, 0, words);
  EXPECT_THAT(words, ElementsAre(0x903df1a0ade0b876, 0x28bd8653e56a5d40));
  EXPECT_NE(SecretStream::new_key(), SecretStream::new_key());
}

}  // namespace
}  // namespace hone
