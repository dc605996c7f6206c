version: v2
modules:
  - path: protos
lint:
  use:
    - STANDARD
    - COMMENTS
breaking:
  use:
    - FILE
  # The release had none of these options.
  except:
    - FILE_SAME_GO_PACKAGE
    - FILE_SAME_JAVA_MULTIPLE_FILES
    - FILE_SAME_JAVA_OUTER_CLASSNAME
    - FILE_SAME_JAVA_PACKAGE
