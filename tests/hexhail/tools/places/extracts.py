import osmium


def write_extract(folder, *objects):
    """Takes nodes, then ways, then relations."""
    file = folder / "town.osm.pbf"
    with osmium.SimpleWriter(file, overwrite=True) as writer:
        for each in objects:
            writer.add(each)
    return file
