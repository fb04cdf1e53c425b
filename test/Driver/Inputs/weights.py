"""weights.py FILE VALUE...: writes a safetensors file that holds the vector `w`."""

import json
import struct
import sys
from pathlib import Path

values = [float(text) for text in sys.argv[2:]]
header = json.dumps({"w": {"dtype": "F32", "shape": [len(values)], "data_offsets": [0, 4 * len(values)]}})
Path(sys.argv[1]).write_bytes(
    struct.pack(f"<Q{len(header)}s{len(values)}f", len(header), header.encode(), *values)
)
