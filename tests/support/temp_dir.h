#ifndef RDMASCOPE_TESTS_SUPPORT_TEMP_DIR_H_
#define RDMASCOPE_TESTS_SUPPORT_TEMP_DIR_H_

#include <string>

namespace rdmascope {

// A new folder, removed with all that is in it.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string Path(const std::string& relative) const {
    return path_ + "/" + relative;
  }

  // Writes a file in place, making its folders. Returns its path.
  std::string Write(const std::string& relative,
                    const std::string& content) const;

 private:
  std::string path_;
};

// Empty if the file cannot be read.
std::string FileContent(const std::string& path);

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_SUPPORT_TEMP_DIR_H_
