#include "core/base/strings.h"
#include "core/data/line_reader.h"
#include "core/formats/input.h"
#include "support/testing.h"

namespace hone::formats {
namespace {

using Rows = std::vector<Strings>;

// With so few rows, the sample has them all.
TablePointer table_of(const std::string& name, std::string_view contents, const config::Layout& layout = {}) {
  TablePointer table = open_table(Bytes(std::string(contents)), name, name, {layout});
  table->survey();
  return table;
}

Rows rows_of(const TablePointer& table) {
  Rows rows;
  for (const Row& row : table->sample) {
    Strings& cells = rows.emplace_back();
    for (size_t column = 0; column < table->columns.size(); ++column) cells.push_back(row[column].text);
  }
  return rows;
}

Rows read(const std::string& name, std::string_view contents) { return rows_of(table_of(name, contents)); }
std::string refusal_of(const std::string& name, std::string_view contents) {
  return refusal([&] { read(name, contents); });
}

TEST(Csv, KeepsWordsThatLookLikeMissingValues) {
  EXPECT_EQ(read("a.csv", "text\nnull\nNA\nNone\nnan\n007\n"), (Rows{{"null"}, {"NA"}, {"None"}, {"nan"}, {"007"}}));
}

TEST(Csv, CountsLinesThroughQuotesAndBlankRows) {
  const TablePointer table = table_of("a.csv", "text,label\n\"a,\n\"\"b\"\"\",x\n\n,\n5\" nail,y");
  EXPECT_EQ(rows_of(table), (Rows{{"a,\n\"b\"", "x"}, {"5\" nail", "y"}}));
  EXPECT_EQ(table->sample[1].line, 6);
}

TEST(Csv, FindsOtherDelimitersAndLineEnds) {
  const Rows expected{{"a, b", "x"}, {"c", "y"}};
  EXPECT_EQ(read("a.csv", "text;label\na, b;x\nc;y\n"), expected);
  EXPECT_EQ(read("a.txt", "text\tlabel\ra, b\tx\rc\ty\r"), expected);
}

TEST(Csv, WithCarriageReturnsMayHoldALineFeed) {
  EXPECT_EQ(read("a.csv", "text,label\r\"a\nb\",x\rc,y"), (Rows{{"a\nb", "x"}, {"c", "y"}}));
}

TEST(Csv, FaultsNameTheirLine) {
  EXPECT_THAT(refusal_of("a.csv", "text,label\nfine,x\nwell, no,y\n"),
              HasSubstr("a.csv:3: 3 fields, but the header (line 1) has 2"));
  EXPECT_THAT(refusal_of("a.csv", "text,label\n\"open,x\nb,y\n"),
              HasSubstr("a.csv:2: a quote opens here and never closes"));
  EXPECT_THAT(refusal_of("a.csv", "text,label\n\"a\" b,x\n"), HasSubstr("a.csv:2: text follows a closing quote"));
  EXPECT_THAT(refusal_of("a.csv", "text,label\né,x\ncaf\xE9,x\n"), HasSubstr("a.csv:3: byte 0xE9 is not UTF-8"));
  EXPECT_THAT(refusal_of("a.csv", std::string(5000, ',') + "a"), HasSubstr("more than 1000 columns"));
}

TEST(Files, ReadTheSameWithAByteOrderMarkAndCrlf) {
  const Rows expected{{"a", "1"}, {"b", "2"}};
  EXPECT_EQ(read("a.csv", "\uFEFFtext,label\r\na,1\r\nb,2\r\n"), expected);
  EXPECT_EQ(read("a.jsonl", "\uFEFF{\"text\":\"a\",\"label\":1}\r\n{\"label\":2,\"text\":\"b\"}\r\n"), expected);
  EXPECT_THAT(table_of("a.csv", "\uFEFFtext,label\na,1\n")->columns, ElementsAre("text", "label"));
}

TEST(Header, IsToldFromAFirstExample) {
  EXPECT_FALSE(table_of("a.csv", "good film,pos\nbad film,neg\nfine,pos\n")->has_header);
  EXPECT_FALSE(table_of("a.csv", "good film,3.5\nbad film,1.5\n")->has_header);
  EXPECT_TRUE(table_of("a.csv", "Bewertung,Urteil\ngut,pos\nschlecht,neg\n")->has_header);
  EXPECT_TRUE(table_of("a.csv", "0,1\ngood,1\nbad,0\n")->has_header);
  EXPECT_THAT(table_of("a.csv", ",text,label\n0,good,1\n")->columns, ElementsAre("0", "text", "label"));
}

TEST(Header, IsFoundBelowATitle) {
  for (const std::string title : {"Report,", "Report", "sep=,", "Exported,2024-05-01"})
    EXPECT_EQ(read("a.csv", title + "\ntext,label\na,x\n"), (Rows{{"a", "x"}})) << title;
}

TEST(Header, IsAskedAboutWhereTheFirstTextAloneIsOneWord) {
  const std::string file = "Great,pos\n" + join(Strings(10, "a fine film,pos\n"), "");
  EXPECT_THAT(refusal_of("a.csv", file), HasSubstr("data.header=false"));
  EXPECT_EQ(table_of("a.csv", file, {.header = false})->rows, 11);
}

TEST(Header, IsNotMistakenWhereLabelsLookLikeColumnNames) {
  EXPECT_EQ(read("a.csv", "text,urgent,spam\na,y,y\n"), (Rows{{"a", "y", "y"}}));
  EXPECT_THAT(refusal_of("a.csv", "email,spam\n" + join(Strings(10, "buy this now,spam\n"), "")),
              HasSubstr("data.header=true"));
}

TEST(PlainText, KeepsEveryLineWhole) {
  EXPECT_EQ(read("a.txt", "Hi, it broke\r\n\nNo, thanks"), (Rows{{"Hi, it broke"}, {""}, {"No, thanks"}}));
  EXPECT_EQ(read("a.csv", "Arrived broken.\nNever again\n").size(), 2);
  EXPECT_EQ(read("a.txt", "text,label\na,x\n"), (Rows{{"a", "x"}}));
}

TEST(Tsv, TakesALoneQuoteLiterally) {
  EXPECT_EQ(read("a.tsv", "text\tlabel\na\t0\n\"b\t1\nc\t0\n"), (Rows{{"a", "0"}, {"\"b", "1"}, {"c", "0"}}));
  EXPECT_EQ(read("a.tsv", "text\tlabel\n\"a\t0\nb\"\t1\n"), (Rows{{"\"a", "0"}, {"b\"", "1"}}));
}

TEST(Tsv, UndoesCsvQuoting) {
  EXPECT_EQ(read("a.tsv", "text\tlabel\n\"say \"\"a\"\"\"\t0\n\"b\nc\"\t1\n"),
            (Rows{{"say \"a\"", "0"}, {"b\nc", "1"}}));
}

RC_GTEST_PROP(Csv, ReadsBackAnyQuotedText, ()) {
  const Strings pieces{"a", ",", ";", "\"", "\n", "\r\n", "\t", " ", "é"};
  const auto texts = *rc::gen::nonEmpty(rc::gen::resize(
      8, rc::gen::container<std::vector<Strings>>(rc::gen::container<Strings>(rc::gen::elementOf(pieces)))));
  std::string file = "text,label\n";
  Rows expected;
  for (const Strings& text : texts) {
    expected.push_back({std::string(trim_spaces(join(text, ""))), "x"});
    file += '"';
    for (const std::string& piece : text) file += piece == "\"" ? "\"\"" : piece;
    file += "\",x\n";
  }
  RC_ASSERT(read("a.csv", file) == expected);
}

TEST(JsonLines, KeepsSpellingsAndMarksWhatIsNoValue) {
  const TablePointer table = table_of("a.jsonl", R"({"t": "a", "n": 1.50, "b": true, "x": null, "m": {"t": [1]}})");
  EXPECT_EQ(rows_of(table), (Rows{{"a", "1.50", "true", "", ""}}));
  EXPECT_EQ(table->sample[0][3].kind, Cell::Kind::null);
  EXPECT_EQ(table->sample[0][4].kind, Cell::Kind::opaque);
}

TEST(JsonLines, FaultsNameTheirLine) {
  EXPECT_THAT(refusal_of("a.jsonl", "{\"t\":1}\n\n{\"t\":}\n"), HasSubstr("a.jsonl:3: not valid JSON"));
  EXPECT_THAT(refusal_of("a.jsonl", "[1]\n"), HasSubstr("a.jsonl:1: expected an object"));
  EXPECT_THAT(refusal_of("a.jsonl", "{\"t\":1,\"t\":2}"), HasSubstr("'t' is given twice"));
  EXPECT_THAT(refusal_of("a.jsonl", "{\"t\":" + std::string(99, '[') + std::string(99, ']') + "}"),
              HasSubstr("nested more than 64"));
}

TEST(Folder, OfCompressedShardsHoldsTables) {
  for (const std::string ending : {".csv.gz", ".CSV.GZ", ".csv.zst", ".csv.zstd"}) {
    const TemporaryFolder folder;
    for (const char* name : {"part-1", "part-2"}) folder.write(name + ending, "");
    EXPECT_EQ(Input::locate({.path = folder.path().string()}, "train").tables(), 2) << ending;
  }
}

TEST(Lines, AreHandedOutAsTheyArrive) {
  int pipe_ends[2];
  ASSERT_EQ(pipe(pipe_ends), 0);
  data::LineReader reader(pipe_ends[0], "input", data::TextBuilder({}, 1, {}));
  const auto texts = [&] {
    Strings result;
    const std::optional<data::Split> split = reader.next();
    for (size_t i = 0; split && i < split->size(); ++i) result.emplace_back((*split)[i].text);
    return result;
  };
  ASSERT_EQ(write(pipe_ends[1], "a\r\n\nb", 5), 5);
  EXPECT_THAT(texts(), ElementsAre("a", ""));
  ASSERT_EQ(write(pipe_ends[1], "\n\xFF\n", 3), 3);
  close(pipe_ends[1]);
  EXPECT_THAT(texts(), ElementsAre("b"));
  EXPECT_THAT(refusal(texts), HasSubstr("input:4: the line is not UTF-8"));
  close(pipe_ends[0]);
}

}  // namespace
}  // namespace hone::formats
