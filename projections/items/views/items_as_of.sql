CREATE OR REPLACE FUNCTION retold.items_as_of(valid timestamptz, known timestamptz DEFAULT now())
RETURNS SETOF retold.item_versions LANGUAGE sql STABLE AS $$
    SELECT * FROM retold.item_versions
    WHERE valid_from <= valid AND (valid_until IS NULL OR valid_until > valid)
      AND known_from <= known AND (known_until IS NULL OR known_until > known)
$$;

COMMENT ON FUNCTION retold.items_as_of IS
    'Each item in the state that it had at one time, as that was known at another.';
