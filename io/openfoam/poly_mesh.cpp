#include "io/openfoam/poly_mesh.hpp"

#include <climits>

#include "io/openfoam/dictionary_parser.hpp"

namespace gnnengine::openfoam {
namespace {

namespace fs = std::filesystem;

/// Returns read_body(lexer, header) for the contents of `file` after its header.
template <class ReadBody>
auto read_mesh_file(const fs::path& file, const ReadBody& read_body) {
  return with_error_context(file.string(), [&] {
    Lexer lexer = Lexer::open_file(file);
    const Dictionary header = read_header(lexer);
    return read_body(lexer, header);
  });
}

int to_label(double value) {
  if (!(std::abs(value) <= INT_MAX)) throw Error("the label {} exceeds 32 bits", value);
  return static_cast<int>(value);
}

std::vector<int> read_labels(Lexer& lexer) {
  const std::vector<double> values = lexer.read_list("label");
  std::vector<int> labels(values.size());
  std::ranges::transform(values, labels.begin(), to_label);
  return labels;
}

CsrArray read_faces(Lexer& lexer, const Dictionary& header) {
  CsrArray faces;
  if (header.get_word("class") == "faceCompactList") {
    faces.offsets = read_labels(lexer);
    faces.items = read_labels(lexer);
    require(!faces.offsets.empty() && faces.offsets[0] == 0 && std::ranges::is_sorted(faces.offsets) &&
                faces.offsets.back() == std::ssize(faces.items),
            "the face offsets are invalid");
    return faces;
  }
  const size_t face_count = lexer.read_size();
  lexer.expect_character('(');
  while (faces.size() < face_count) faces.add(read_labels(lexer));
  return faces;
}

std::string find_neighbour_name(const DictionaryEntry& patch, const Dictionary& boundary) {
  const std::string group = patch.dictionary.get_word("coupleGroup");
  for (const DictionaryEntry& other : boundary.entries) {
    if (!group.empty() && &other != &patch && other.dictionary.get_word("coupleGroup") == group) return other.key;
  }
  return patch.dictionary.get_word("neighbourPatch", patch.dictionary.get_word("referPatch"));
}

MeshPatch parse_mesh_patch(const DictionaryEntry& entry, const Dictionary& boundary) {
  const Dictionary& dictionary = entry.dictionary;
  const auto get_count = [&](const char* key) {
    const int count = to_label(dictionary.get_number(key));
    require(count >= 0, "{} must not be negative, got {}", key, count);
    return static_cast<size_t>(count);
  };
  MeshPatch patch{.name = entry.key,
                  .type = dictionary.get_word("type"),
                  .neighbour = find_neighbour_name(entry, boundary),
                  .first_face = get_count("startFace"),
                  .face_count = get_count("nFaces")};
  require(patch.type != "overset", "overset meshes are not supported");
  if (const DictionaryEntry* groups = dictionary.find_literal("inGroups")) {
    for (const Token& token : groups->tokens) {
      if (token.kind == Token::Kind::word && token.text != "List<word>") patch.groups.push_back(token.text);
    }
  }
  if (patch.type == "wall" || is_constraint_type(patch.type)) patch.groups.push_back(patch.type);
  return patch;
}

PatchType get_patch_type(const MeshPatch& patch) {
  const std::string& type = patch.type;
  if (type == "wall" || type.ends_with("Wall")) return PatchType::wall;
  if (type.starts_with("symmetry")) return PatchType::symmetry;
  if (type.starts_with("cyclic") && !patch.neighbour.empty()) return PatchType::periodic;
  if (type == "empty") return PatchType::empty;
  return type == "wedge" ? PatchType::wedge : PatchType::generic;
}

BoundaryFace make_boundary_face(Face face, std::span<const Point> points) {
  require(face.size() >= 3, "a face has {} points", face.size());
  for (const int corner : face)
    require(corner >= 0 && corner < std::ssize(points), "point index {} is outside [0, {})", corner, points.size());
  const auto [centre, area_normal] = compute_face_geometry(points, face);
  return {.centre = centre, .area_normal = area_normal};
}

}  // namespace

std::vector<MeshPatch> read_mesh_patches(const fs::path& mesh_directory) {
  return read_mesh_file(mesh_directory / "boundary", [](Lexer& lexer, const Dictionary& /*header*/) {
    lexer.read_size();
    lexer.expect_character('(');
    std::vector<MeshPatch> patches;
    const Dictionary boundary = read_entries(lexer, ')');
    patches.reserve(boundary.entries.size());
    for (const DictionaryEntry& entry : boundary.entries)
      patches.push_back(with_error_context("patch " + entry.key, [&] { return parse_mesh_patch(entry, boundary); }));
    return patches;
  });
}

std::vector<Point> read_mesh_points(const fs::path& mesh_directory) {
  return read_mesh_file(mesh_directory / "points", [](Lexer& lexer, const Dictionary& /*header*/) {
    return make_points(lexer.read_list("vector"), 3);
  });
}

std::vector<int> read_label_list(const fs::path& file) {
  return read_mesh_file(file, [](Lexer& lexer, const Dictionary& /*header*/) { return read_labels(lexer); });
}

std::vector<Patch> read_patch_geometry(const fs::path& mesh_directory, std::span<const MeshPatch> mesh_patches,
                                       std::span<const Point> points) {
  return read_mesh_file(mesh_directory / "faces", [&](Lexer& lexer, const Dictionary& header) {
    const CsrArray faces = read_faces(lexer, header);
    std::vector<Patch> patches;
    for (const MeshPatch& mesh_patch : mesh_patches) {
      const size_t end_face = mesh_patch.first_face + mesh_patch.face_count;
      require(end_face <= faces.size(), "the file has {} faces, but patch {} ends at face {}", faces.size(),
              mesh_patch.name, end_face);
      Patch& patch = patches.emplace_back(Patch{mesh_patch.name, get_patch_type(mesh_patch)});
      if (patch.type == PatchType::periodic) patch.neighbour = mesh_patch.neighbour;
      for (size_t face = mesh_patch.first_face; face < end_face; ++face)
        patch.faces.push_back(make_boundary_face(faces[face], points));
    }
    return patches;
  });
}

}  // namespace gnnengine::openfoam
