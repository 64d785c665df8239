CREATE OR REPLACE FUNCTION retold.facts_as_of(valid timestamptz, known timestamptz DEFAULT now())
RETURNS SETOF retold.fact_versions LANGUAGE sql STABLE AS $$
    SELECT * FROM retold.fact_versions
    WHERE valid_from <= valid AND (valid_until IS NULL OR valid_until > valid)
      AND known_from <= known AND (known_until IS NULL OR known_until > known)
$$;

COMMENT ON FUNCTION retold.facts_as_of IS
    'The facts that were true at one time, as they were known at another.';
