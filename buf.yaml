version: v2
modules:
  - path: proto
    lint:
      use: [STANDARD]
      except:
        # Options are read as (parley.name), and A2A fixes its own package names.
        - PACKAGE_VERSION_SUFFIX
      ignore_only:
        # A2A fixes these names too.
        PACKAGE_DIRECTORY_MATCH: [proto/a2a]
        RPC_REQUEST_RESPONSE_UNIQUE: [proto/a2a]
        RPC_REQUEST_STANDARD_NAME: [proto/a2a]
        RPC_RESPONSE_STANDARD_NAME: [proto/a2a]
    breaking:
      use: [WIRE_JSON]
  # Stand-ins for imports that would otherwise need the Buf Schema Registry.
  - path: third_party
    lint:
      ignore: [third_party]
    breaking:
      ignore: [third_party]
