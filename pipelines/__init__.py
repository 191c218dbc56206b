"""Ready pipeline definitions. They are installed as `tfblm.pipelines`."""
