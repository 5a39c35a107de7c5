find_package(ZLIB REQUIRED)

gnnengine_add_module(. DEPENDS io/dataset LINKS ZLIB::ZLIB)
