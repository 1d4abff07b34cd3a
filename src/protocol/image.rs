//! Images from the user. One that a provider would refuse is kept out of the history.

use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::ImageType;

use super::{Error, Input, Result, wire};

/// 5 MB as base64, and the longest side: the limits of the strictest provider.
const MAX_BYTES: usize = 3_750_000;
const MAX_PIXELS: usize = 8000;
const MAX_PER_INPUT: usize = 20;

wire! {
    pub struct Image {
        /// `image/png`, `image/jpeg`, `image/gif` or `image/webp`.
        pub media_type: String,
        /// Base64, of at most 3.75 MB and 8,000 pixels a side.
        pub data: String,
    }
}

impl Image {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self { media_type: media_type(bytes)?.into(), data: BASE64_STANDARD.encode(bytes) })
    }

    /// The images among `input`, each checked.
    pub fn all_in(input: &[Input]) -> Result<Vec<Self>> {
        let images: Vec<_> = input
            .iter()
            .filter_map(|part| if let Input::Image(image) = part { Some(image) } else { None })
            .collect();
        if images.len() > MAX_PER_INPUT {
            return Err(Error::invalid(format!("one input may hold {MAX_PER_INPUT} images")));
        }
        images.into_iter().map(|image| image.check().map(|()| image.clone())).collect()
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.data)
    }

    fn check(&self) -> Result<()> {
        let bytes = BASE64_STANDARD
            .decode(&self.data)
            .map_err(|cause| Error::invalid(format!("the image's data is not base64: {cause}")))?;
        match media_type(&bytes)? {
            actual if actual == self.media_type => Ok(()),
            actual => Err(Error::invalid(format!("the image is {actual}, not {:.40}", self.media_type))),
        }
    }
}

/// Fails unless every provider takes the image.
fn media_type(bytes: &[u8]) -> Result<&'static str> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::invalid("the image is over 3.75 MB: scale it down"));
    }
    let media_type = match imagesize::image_type(bytes) {
        Ok(ImageType::Png) => "image/png",
        Ok(ImageType::Jpeg) => "image/jpeg",
        Ok(ImageType::Gif) => "image/gif",
        Ok(ImageType::Webp) => "image/webp",
        _ => return Err(Error::invalid("the image is no PNG, JPEG, GIF or WebP")),
    };
    let size = imagesize::blob_size(bytes).map_err(|_| Error::invalid("the image is damaged"))?;
    if size.width.max(size.height) > MAX_PIXELS {
        return Err(Error::invalid(format!(
            "the image has a side of over {MAX_PIXELS} pixels: scale it down"
        )));
    }
    Ok(media_type)
}
