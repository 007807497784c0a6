#include "common/config/setting.h"

#include "absl/strings/str_replace.h"
#include "tests/support/assertions.h"

namespace rdmascope {
namespace {

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
constexpr absl::Duration kDay = absl::Hours(24);

Setting File(const std::string& text) {
  return Must(Setting::Parse(text, "f.yaml"));
}

Setting Value(const std::string& text) { return File("key: " + text)["key"]; }

// `ascii` as Windows PowerShell's ">" writes it, or with the other byte order.
std::string Utf16(const std::string& ascii, bool little_endian) {
  std::string bytes = little_endian ? "\xFF\xFE" : "\xFE\xFF";
  for (const char letter : ascii) {
    bytes += little_endian ? std::string{letter, 0} : std::string{0, letter};
  }
  return bytes;
}

TEST(SettingTest, AFileReadsTheSameHoweverItWasSaved) {
  const std::string plain =
      "# Rules\nrule:\n  hold: 5m\n  name: 'a b'\n  kinds:\n    - x\n  bad: "
      "1\n";
  const std::string crlf = absl::StrReplaceAll(plain, {{"\n", "\r\n"}});
  for (const std::string& text :
       {plain, crlf, "\xEF\xBB\xBF" + plain, "\xEF\xBB\xBF" + crlf,
        Utf16(crlf, true), Utf16(plain, false), plain + "...\n",
        plain + "---\n", plain.substr(0, plain.size() - 1),
        absl::StrReplaceAll(plain, {{"\n", "\r"}}),
        absl::StrReplaceAll(plain, {{"# Rules", "---"}}),
        absl::StrReplaceAll(plain, {{"Rules", "R\xE8gles"}}),
        absl::StrReplaceAll(plain, {{"\n", " \t\n"}}),
        absl::StrReplaceAll(plain, {{"\n", "  # why\r\n"}}),
        absl::StrReplaceAll(plain, {{": ", ":\t"}})}) {
    SCOPED_TRACE(testing::PrintToString(text));
    const Setting rule = File(text)["rule"];
    EXPECT_EQ(rule["hold"].Duration({}, kDay).value_or(kDay), absl::Minutes(5));
    EXPECT_EQ(rule["name"].Text().value_or(""), "a b");
    for (const Setting& kind : Must(rule["kinds"].List("kind"))) {
      EXPECT_EQ(Must(kind.Text()), "x");
    }
    EXPECT_THAT(rule.CheckKeys({"hold", "name", "kinds"}),
                IsError(kInvalid, "f.yaml:7: unknown key \"bad\""));
  }
}

TEST(SettingTest, ValuesMayBeSpeltInSeveralWays) {
  for (const char* text :
       {"5m", "300s", "'300s'", "\"5m\"", "4m60s", "5 m", "300000ms", "5m0s"}) {
    EXPECT_EQ(Must(Value(text).Duration({}, kDay)), absl::Minutes(5)) << text;
  }
  EXPECT_EQ(Must(Value("0.5d").Duration({}, kDay)), absl::Hours(12));
  for (const char* text : {"20000", "'20000'", "\" 20000\"", "20_000", "2e4",
                           "20000.0", "+20000"}) {
    EXPECT_EQ(Must(Value(text).Integer(0, 1'000'000)), 20000) << text;
  }
  EXPECT_EQ(Must(Value("20%").Number(0, 1)), 0.2);
  EXPECT_TRUE(Must(Value("'Yes'").Bool()));
  EXPECT_FALSE(Must(Value("off").Bool()));
  EXPECT_EQ(Must(Value("007").Text()), "007");
  EXPECT_EQ(Must(Value("\xC3\xA9quipe").Text()), "\xC3\xA9quipe");
}

TEST(SettingTest, WhatIsAmbiguousIsRefusedWithItsLine) {
  for (const char* text : {"300", "5M", "1:30", "-5m", "inf", "2d"}) {
    EXPECT_THAT(Value(text).Duration({}, kDay).status(),
                IsError(kInvalid, "f.yaml:1: \"key\" must be a length of time"))
        << text;
  }
  for (const char* text : {"20,000", "0,2", "nan", ".inf", "20k"}) {
    EXPECT_THAT(Value(text).Number(0, 1e9).status(),
                IsError(kInvalid, "must be a number"))
        << text;
  }
  EXPECT_THAT(Value("\xE9quipe").Text().status(), IsError(kInvalid, "UTF-8"));
  EXPECT_THAT(Value("\xE2\x80\x9Cvision\xE2\x80\x9D").Text().status(),
              IsError(kInvalid, "curly quotes"));
  EXPECT_THAT(File("a: 1\nb: 2\na: 3").CheckKeys({"a", "b"}),
              IsError(kInvalid, "f.yaml:3: \"a\" is given twice"));
  EXPECT_THAT(File("hokks: []").CheckKeys({"cell", "hooks"}),
              IsError(kInvalid, "(did you mean \"hooks\"?)"));
}

TEST(SettingTest, BrokenYamlNeverPassesForAShorterFile) {
  const auto mistake = [](const std::string& text) {
    return Setting::Parse(text, "f.yaml").status();
  };
  EXPECT_THAT(mistake("a:\n\tb: 1\n"),
              IsError(kInvalid, "f.yaml:2: not valid"));
  for (const char* text : {", a: 1\n", "[a], b\n", "a: 1\n---\n, b\n"}) {
    EXPECT_THAT(mistake(text), IsError(kInvalid, "not valid YAML"));
  }
  EXPECT_THAT(mistake("a: 1\n---\nb: 2\n"),
              IsError(kInvalid, "f.yaml:3: a second YAML document"));
  for (const std::string& text :
       {std::string("a: 1\nb: 'x\nc: 2\n"), std::string("a: 1\nb: \"x\nc: 2\n"),
        Utf16("a: 1\nb: 'x\nc: 2\n", true)}) {
    EXPECT_THAT(mistake(text),
                IsError(kInvalid, "f.yaml:2: this quote is never closed"));
  }
}

TEST(SettingTest, AnchorsAndMergesShareSettings) {
  const Setting file = File(R"(
a: &first {hold: &time 5m, name: a}
b: &second
  name: b
  <<: *first
c:
  <<: [*second, {name: other, more: *time}]
loop: &loop {<<: *loop}
bad: {<<: 5}
)");
  EXPECT_OK(file["b"].CheckKeys({"hold", "name"}));
  EXPECT_EQ(file["b"]["hold"].Text().value_or(""), "5m");
  EXPECT_EQ(file["b"]["name"].Text().value_or(""), "b");
  EXPECT_EQ(file["c"]["name"].Text().value_or(""), "b");
  EXPECT_EQ(file["c"]["more"].Text().value_or(""), "5m");
  EXPECT_EQ(Must(file["c"].Entries()).size(), 3);
  EXPECT_THAT(file["b"].CheckKeys({"name"}),
              IsError(kInvalid, "f.yaml:2: unknown key \"hold\""));
  EXPECT_THAT(file["loop"].Entries().status(), IsError(kInvalid, "itself"));
  EXPECT_THAT(file["bad"].Entries().status(), IsError(kInvalid, "f.yaml:9: "));
}

}  // namespace
}  // namespace rdmascope
